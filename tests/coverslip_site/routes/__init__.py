"""Who may use each route, by subject. `objects` makes what the routes name, under the word before `<pk>`.

Whatever people can name is named in markup.
"""
