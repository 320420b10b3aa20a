"""Model versions: their cards, the promotion gate and calibration."""
