"""The project on disk: its seal and vault, its git repository and its tests."""
