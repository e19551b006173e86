"""JSON bodies that take their fields from the pages' forms, and are checked by those forms."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Annotated, Any, TypeVar, cast

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS, PermissionDenied
from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.parser import Parser
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, create_model, field_validator

Model = TypeVar("Model", bound=BaseModel)
Form = TypeVar("Form", bound=forms.BaseForm)
Id = Annotated[int, Field(ge=1, lt=2**63)]
UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")  # A mistyped name would otherwise change nothing, silently.

    @field_validator("*")
    @classmethod
    def _can_be_stored(cls, value: Any) -> Any:
        for each in value if isinstance(value, list | dict) else [value]:
            if isinstance(each, str) and UNSTORABLE.search(each):
                raise ValueError("it has a NUL character or half of a surrogate pair")
        return value

    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True)


class BodyParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        """Some clients send an empty form with a POST that has only a query."""
        is_form = request.content_type == "multipart/form-data"
        is_empty = is_form and b"content-disposition" not in request.body.lower()
        return None if is_empty else super().parse_body(request)


def optional() -> Any:
    """The default of a field that keeps its value when it is left out."""
    return Field(default_factory=lambda: None)


def fields_of(
    form: type[forms.Form] | type[forms.ModelForm[Any]], *names: str, partial: bool = False
) -> Callable[[type[Model]], type[Model]]:
    """Give a body or a reply the form's fields, or those named. In a `partial` body none is required."""

    def extend(base: type[Model]) -> type[Model]:
        is_body, added = issubclass(base, Body), {}
        for name in names or form.base_fields:
            field = form.base_fields[name]
            options: dict[str, Any] = {"description": str(field.help_text) or None}
            if is_body and (partial or not field.required or field.initial is not None):
                options["default_factory"] = lambda: None
            if is_body and type(field) in (forms.ChoiceField, forms.TypedChoiceField):
                choices = cast(Any, field).choices
                if isinstance(choices, list) and choices:  # Lazy choices can differ between requests.
                    options["json_schema_extra"] = {"enum": [str(value) for value, _ in choices]}
            if name not in base.model_fields:
                added[name] = (_type_of(field, is_body=is_body), Field(**options))
        return create_model(
            base.__name__, __base__=base, __module__=base.__module__, __doc__=base.__doc__, **cast(Any, added)
        )

    return extend


def _type_of(field: forms.Field, *, is_body: bool) -> Any:
    kind: Any
    if isinstance(field, forms.BooleanField):
        return bool
    if isinstance(field, forms.ModelMultipleChoiceField):
        return list[str]
    if isinstance(field, forms.DateTimeField):
        kind = AwareDatetime if is_body else datetime
    elif isinstance(field, forms.IntegerField):
        kind = float if isinstance(field, forms.FloatField) else int
    else:
        return str
    return kind if field.required else kind | None


def filled(form: Form, body: Body | Mapping[str, Any], **keys: str) -> Form:
    """Bind the body to an unbound form and validate it. Fields that are left out keep their initial values.

    `keys` names the column by which a model choice is given, if not by id, as in `site="name"`.
    """
    given, data = body.given() if isinstance(body, Body) else body, {}
    for name, field in form.fields.items():
        shown = form[name].initial
        if isinstance(field, forms.ModelChoiceField):
            field.to_field_name = keys.get(name, field.to_field_name)
            shown = field.prepare_value(shown)
        value = data[form.add_prefix(name)] = given.get(name, shown)
        if field.disabled and value != shown:
            raise PermissionDenied(f"{name}: {field.help_text}")
        if isinstance(field, forms.ModelChoiceField):
            field.error_messages = {**field.error_messages, "invalid_choice": "%(value)s can't be chosen."}
    form.data, form.is_bound = data, True
    return checked(form)


def checked(form: Form) -> Form:
    if not form.is_valid():
        faults = (
            str(error) if name == NON_FIELD_ERRORS else f"{name}: {error}"
            for name, errors in form.errors.items()
            for error in errors
        )
        raise HttpError(422, " ".join(faults))
    return form


def as_posted(body: Body) -> HttpRequest:
    """The body as a posted form, for a ScreenedForm, which reads the request itself to drop private keys."""
    request = HttpRequest()
    request.method = "POST"
    cast(Any, request.POST).update({name: str(value) for name, value in body.given().items()})
    return request
