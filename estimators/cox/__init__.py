"""The Cox model for counting processes: fits, predictions, diagnostics and selection."""
