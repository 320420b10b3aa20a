"""What an operator sees: health, logs and metrics. None of it names a patient, a file or a person."""
