"""Key performance indicators: connections, tripped stands, running totals and their statistics."""
