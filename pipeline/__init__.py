"""Everything that touches files, grouped by stage."""
