"""This book's content and its build: pages, studies, claims and the figures that notebooks share."""
