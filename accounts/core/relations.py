"""Finding rows by Django's relations, so that erasure and export cover models added later."""

from collections.abc import Iterator
from typing import Any

from django.db.models import ForeignObjectRel, QuerySet


def pointing_at(rows: QuerySet[Any]) -> Iterator[tuple[ForeignObjectRel, QuerySet[Any]]]:
    """Each foreign key to these rows' model, with the rows that use it for one of them."""
    for relation in rows.model._meta.get_fields(include_hidden=True):
        if isinstance(relation, ForeignObjectRel) and not relation.many_to_many:
            manager = relation.field.model._base_manager
            yield relation, manager.filter(**{f"{relation.field.name}__in": rows.values("pk")})
