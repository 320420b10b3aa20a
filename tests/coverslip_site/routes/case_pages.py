ROUTES = {}


def objects(project, cast, made):
    return {}
