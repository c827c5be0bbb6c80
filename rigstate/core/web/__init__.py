"""The page frame, styles and chart code that the reports and the console share."""
