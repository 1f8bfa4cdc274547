"""The standard suite, which follows the article, and `quick`, which uses its first eight facts."""
