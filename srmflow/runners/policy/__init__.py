"""What every runner decides alike: retries, larger requests, the breaker, and waiting out a downtime."""
