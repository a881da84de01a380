from django.contrib import admin
from django.urls import include, path

from rates import views

urlpatterns = [
    path("admin/", admin.site.urls),
    path("channel/bookings", views.receive_booking),
    path("notifications/", include("notifications.urls")),
    path("<uuid:workspace>/webhooks/", include("webhooks.urls")),
]
