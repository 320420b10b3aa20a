ANYONE = {"anonymous", "outsider", "reader", "annotator", "admin"}
SIGNED_IN = ANYONE - {"anonymous"}
TEAM, ADMIN, NOBODY = {"annotator", "admin"}, {"admin"}, set()
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
MARKUP = "<img src=x onerror=alert(1)>"
