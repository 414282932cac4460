"""What people read: pages and model cards."""
