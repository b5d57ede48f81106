"""Features on disk: HDF5 shards that never change, keyed by the contents of each video."""
