"""What `status`, `why`, `logs` and `report` know about a campaign."""
