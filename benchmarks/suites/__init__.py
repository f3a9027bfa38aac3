"""What each suite measures, and the tables that it makes of its rows."""
