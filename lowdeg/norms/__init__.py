"""Total-degree and samplewise norms, their formulas and their thresholds."""
