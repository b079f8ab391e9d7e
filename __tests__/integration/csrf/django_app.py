"""A Django application with its own CSRF middleware. The argument is its port."""
import sys
from wsgiref.simple_server import make_server

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse, JsonResponse
from django.middleware.csrf import get_token
from django.urls import path

settings.configure(
    SECRET_KEY="test",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    MIDDLEWARE=["django.middleware.csrf.CsrfViewMiddleware"],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
)
orders = []


def order(request):
    orders.append(request.body)
    return JsonResponse({"orders": len(orders)})


urlpatterns = [
    path("", lambda request: HttpResponse("<p>Shop</p>")),
    path("csrf-token", lambda request: JsonResponse({"token": get_token(request)})),
    path("orders", order),
    path("forbidden", lambda request: HttpResponse("Not yours", status=403)),
]

make_server("127.0.0.1", int(sys.argv[1]), get_wsgi_application()).serve_forever()
