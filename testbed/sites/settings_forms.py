"""The forms for a site's block settings and for its terms of interactive use."""

from django import forms

from accounts.core.forms.stale import SharedForm
from testbed.jobs.blocks import block_settings
from testbed.models.blocks import BlockSettings
from testbed.models.interactive import InteractivePolicy


class BlockSettingsForm(SharedForm, forms.ModelForm[BlockSettings]):
    class Meta:
        model = BlockSettings
        fields = block_settings.FIELDS


class InteractivePolicyForm(SharedForm, forms.ModelForm[InteractivePolicy]):
    class Meta:
        model = InteractivePolicy
        fields = ["place", "minutes", "process_cap"]
