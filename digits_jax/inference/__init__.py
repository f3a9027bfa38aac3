"""Using a trained model: reading pictures and tables, the bundled models, and export."""
