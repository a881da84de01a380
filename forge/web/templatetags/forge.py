from django import template

from forge import markdown

register = template.Library()
register.filter("markdown", markdown.render)
