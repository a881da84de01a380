from django.urls import path

from notifications import views

app_name = "notifications"

urlpatterns = [
    path("", views.inbox, name="inbox"),
    path("read/", views.read_all, name="read-all"),
    path("<int:thread_id>/", views.change_thread, name="thread"),
    path("preferences/", views.preferences, name="preferences"),
    path("unsubscribe/<token>/", views.unsubscribe, name="unsubscribe"),
]
