ANYONE = {"anonymous", "outsider", "reader", "annotator", "admin"}
SIGNED_IN = ANYONE - {"anonymous"}
TEAM, ADMIN, NOBODY = {"annotator", "admin"}, {"admin"}, set()
READER = {"reader"}  # of her own reading, whose existence nobody else learns of
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
MARKUP = "<img src=x onerror=alert(1)>"
