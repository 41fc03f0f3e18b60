"""A sensor algorithm's scores: values, events and ROC."""
