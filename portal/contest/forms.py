from django import forms


class SubmissionForm(forms.Form):
    file = forms.FileField(
        label="Your entry",
        help_text="One .c, .cpp, .f90, .java or .py file, or a zip or tar whose Makefile builds solve.",
    )
