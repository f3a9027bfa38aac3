"""The config fields, and loading and overriding a recipe."""
