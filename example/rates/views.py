from typing import Annotated

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from pydantic import BaseModel, Field, ValidationError

from rates.models import Property
from rates.services import record_booking

Text = Annotated[str, Field(pattern=r"^\PC{1,150}$")]  # Printable, and not too long.


class BookingJson(BaseModel):
    channel_id: Text
    reference: Text
    guest: Text


@csrf_exempt
@require_POST
def receive_booking(request: HttpRequest) -> HttpResponse:
    """The channel manager calls this. It knows its own id for a property, and no workspace."""
    if not constant_time_compare(request.headers.get("X-Secret", ""), settings.CHANNEL_SECRET):
        return HttpResponse(status=401)
    try:
        record_booking(**BookingJson.model_validate_json(request.body).model_dump())
    except ValidationError as error:
        return HttpResponse(str(error), "text/plain", status=400)
    except Property.DoesNotExist:
        raise Http404 from None
    return HttpResponse(status=204)
