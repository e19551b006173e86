from django.db import models


class Storing(models.Model):
    """A row that several workers write to, so that `save` would undo the others' changes."""

    class Meta:
        abstract = True

    def store(self, **values: object) -> bool:
        """Write these fields alone, to the row and to this object. Return whether the row was written.

        A change of `state` applies only if the row is still in the state in which this object was read.
        """
        row = self._meta.model._base_manager.filter(pk=self.pk)
        if "state" in values:
            row = row.filter(state=vars(self)["state"])
        if not row.update(**values):
            return False
        for name, value in values.items():
            setattr(self, name, value)
        return True
