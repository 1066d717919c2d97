"""Looking ahead: forecasts, previews and what-ifs."""
