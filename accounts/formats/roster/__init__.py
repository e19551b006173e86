"""Read a roster from CSV, TSV or xlsx, as spreadsheets save them. This needs no Django."""
