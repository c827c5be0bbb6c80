"""The read-only web console: its routes, the data behind them, and its pages in `static/`."""
