"""The small encoders of the setting `text-models local`, which run without PyTorch."""
