"""The console's screens. Each module holds the routes of one job."""
