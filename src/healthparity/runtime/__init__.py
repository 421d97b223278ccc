"""What every layer needs: errors, options, progress, the parallel map and safe writing."""
