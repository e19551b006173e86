"""Who may enter, when and how often, and who may see which results."""
