"""The language of markers, profiles and the administrator's file. A marker's text may be hostile."""
