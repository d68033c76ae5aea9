"""An image that is no PNG. The fake upstream serves it, so that a gateway which fetches it asks no other host."""

PATH = "/wirecheck-picture.gif"
BASE64 = "R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAUwAOw=="
DATA_URL = f"data:image/gif;base64,{BASE64}"
