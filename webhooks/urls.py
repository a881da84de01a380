from django.urls import path

from webhooks import views

app_name = "webhooks"

urlpatterns = [
    path("", views.endpoint_list, name="list"),
    path("new/", views.new_endpoint, name="new"),
    path("<int:hook_id>/", views.endpoint_log, name="endpoint"),
    path("<int:hook_id>/edit/", views.edit_endpoint, name="edit"),
    path("<int:hook_id>/secret/", views.rotate_secret, name="rotate"),
    path("<int:hook_id>/recover/", views.recover, name="recover"),
    path("<int:hook_id>/delete/", views.delete_endpoint, name="delete"),
    path("<int:hook_id>/switch/", views.switch, name="switch"),
    path("<int:hook_id>/ping/", views.ping, name="ping"),
    path("<int:hook_id>/deliveries/<int:delivery_id>/", views.delivery, name="delivery"),
]
