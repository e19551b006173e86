"""Swift's site catalogue, sites.xml. Nothing here needs Django or contacts a host."""

from testbed.formats.catalogue.reader import MAX_BYTES, read_catalogue
from testbed.formats.catalogue.records import Catalogue, CatalogueError, CatalogueSite
from testbed.formats.catalogue.writer import write_catalogue

__all__ = ["MAX_BYTES", "Catalogue", "CatalogueError", "CatalogueSite", "read_catalogue", "write_catalogue"]
