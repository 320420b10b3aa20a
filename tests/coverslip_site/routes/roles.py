ANYONE = {"anonymous", "outsider", "reader", "trainee", "annotator", "admin"}
SIGNED_IN = ANYONE - {"anonymous"}
TEAM = {"trainee", "annotator", "admin"}
REVIEWERS = {"annotator", "admin"}
ADMIN = {"admin"}
NOBODY = set()
READER = {"reader"}  # of her own reading, whose existence nobody else learns of
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
MARKUP = "<img src=x onerror=alert(1)>"
