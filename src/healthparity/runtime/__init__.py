"""What every layer needs: errors, options, progress and the one parallel map."""
