from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import include, is_valid_path, path
from django.utils.encoding import escape_uri_path
from django.views import defaults

from forge.api.responses import refuse
from forge.api.root import api
from outbox.views import metrics

admin.site.site_header = admin.site.site_title = "Forge admin"

urlpatterns = [
    path("admin/", admin.site.urls),
    path("metrics", metrics),
    path("api/v3/", api.urls),
    path("<owner>/<repo>.git/", include("forge.api.git_http")),
    path("", include("forge.web.urls")),
]


def handler404(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path.startswith("/api/"):
        return refuse(404, "Not Found")
    trimmed = f"/{request.path.strip('/')}"
    if request.method == "GET" and trimmed != request.path and is_valid_path(trimmed):
        return redirect(escape_uri_path(trimmed))
    return defaults.page_not_found(request, exception)


def handler500(request: HttpRequest) -> HttpResponse:
    if request.path.startswith("/api/"):
        return refuse(500, "Server Error")
    return defaults.server_error(request)
