"""Pictures and footage, as every video service sees them."""
