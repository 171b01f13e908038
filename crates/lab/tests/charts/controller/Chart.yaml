apiVersion: v2
name: controller
description: Stands in for a cloud's controller, and only lifts the taint of new nodes.
version: 1.0.0
