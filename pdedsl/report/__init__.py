"""What people read and look at: inspection, plots, progress and summaries."""
