from django.urls import path

from coverslip.notifications import api, views

urlpatterns = [
    path("notifications/", views.notification_list, name="notifications"),
    path("notifications/<int:notification_id>/", views.open_notification, name="notification"),
    path("api/notifications/", api.Notifications.as_view()),
    path("api/notifications/unread/", api.Unread.as_view()),
    path("api/notifications/read/", api.ReadNotifications.as_view()),
]
