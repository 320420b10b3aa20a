"""What the reports of studies and of models share: the document, its tables and figures, and their formats."""
