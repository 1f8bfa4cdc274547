"""Suite-independent building blocks: measures, formatting and `SuiteDefinition`."""
