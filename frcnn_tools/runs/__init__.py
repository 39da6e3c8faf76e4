"""Long runs: the ordered map, Dask, fingerprints and resuming."""
