"""Annotations in: VOC, COCO, KITTI, YOLO and roidb pickles, and the checks on them."""
