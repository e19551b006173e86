"""Fields and mixins that all pages' forms share."""
