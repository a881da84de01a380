from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from forge.api.responses import refuse

# Style attributes carry labels' colours and tables' alignment. Images may be anywhere on https.
POLICY = (
    "default-src 'self'; style-src-attr 'unsafe-inline'; img-src 'self' https: data:; "
    "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)

View = Callable[[HttpRequest], HttpResponse]


def security_middleware(get_response: View) -> View:
    """Sets the content security policy, and refuses the one character that SQL cannot carry."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return refuse(400, "The URL holds a NUL character.")
        response = get_response(request)
        response["Content-Security-Policy"] = POLICY
        return response

    return middleware
