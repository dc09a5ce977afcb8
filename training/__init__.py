"""The data and the code that the local judge and the matcher are fitted with."""
