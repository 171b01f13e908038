"""An emulator of Outscale's API, held to the makers' OpenAPI file and table of errors."""

REGION = "eu-west-2"
SUBREGIONS = tuple(REGION + letter for letter in "abc")
ACCOUNT_ID = "123456789012"
