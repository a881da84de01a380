from django.apps import apps
from django.urls import include, path

urlpatterns = [
    path(prefix, include(f"{app}.urls"))
    for app, prefix in {"notifications": "news/", "webhooks": "<shop>/hooks/"}.items()
    if apps.is_installed(app)
]
